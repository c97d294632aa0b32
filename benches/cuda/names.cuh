// Reads a workload's name: a family, its numbers, and perhaps a heap size, as in fill-8-4096@32.
#pragma once

class Name {
 public:
  // The bound on sizes and counts, so that the sum of two has 32 bits.
  static constexpr u32 kMost = 1u << 30;

  std::string bare;     // without its @MIB
  size_t heap_mib = 0;  // 0 if the name leaves it to the workload

  explicit Name(const std::string& text) : bare(text.substr(0, text.find('@'))), text(text), words(split(bare)) {
    if (bare != text) heap_mib = checked("MIB", text.substr(bare.size() + 1), 1, 1 << 20);
  }

  // Whether it has a form such as "fill-LOW-HIGH", whose numbers `next` then reads in turn.
  bool has_form(const std::string& form) {
    labels = split(form);
    return words.size() == labels.size() && words[0] == labels[0];
  }

  u32 next(u32 least, u32 most = kMost) {
    position++;
    return checked(labels[position], words[position], least, most);
  }

  [[noreturn]] void reject(const std::string& cause) const {
    fprintf(stderr, "workload '%s': %s\n", text.c_str(), cause.c_str());
    exit(2);
  }

 private:
  std::string text;
  std::vector<std::string> words, labels;
  size_t position = 0;

  static std::vector<std::string> split(const std::string& text) {
    std::istringstream stream(text + "-");
    std::vector<std::string> parts;
    for (std::string part; std::getline(stream, part, '-');) parts.push_back(part);
    return parts;
  }

  u32 checked(const std::string& label, const std::string& word, u32 least, u32 most) const {
    u32 number = 0;
    auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error == std::errc() && *end == '\0' && least <= number && number <= most) return number;
    reject(label + " must be from " + std::to_string(least) + " to " + std::to_string(most) + ", not '" + word + "'");
  }
};
