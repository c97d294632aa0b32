#pragma once

constexpr unsigned kWidth = 1024, kThreads = 4 * kWidth;

struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual unsigned value() const = 0;
};

struct Held {
  Shape* shape;
  unsigned* raw;
};

// In shapes_elsewhere.cu.
void free_elsewhere(Held* all, unsigned* right);
void leak_elsewhere();
