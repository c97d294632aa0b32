// Opens a plain library, and then one that is checked if it has the header.

#include <dlfcn.h>

#include <initializer_list>

#include "../expect.h"

int main() {
  for (const char* file : {FIRST_FILE, SECOND_FILE, FIRST_FILE}) {
    void* const library = dlopen(file, RTLD_NOW);
    EXPECT(library != nullptr);
    const int count = reinterpret_cast<int (*)()>(dlsym(library, "count_in_plugin"))();
    std::printf("%d\n", count);
    EXPECT(count == 32);
  }
}
