int from_c(void) {
  const int new = 1, class = 2;
  return new + class;
}
