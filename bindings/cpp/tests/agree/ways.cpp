#include "ways.h"

void try_each_way_from_cpp() { try_each_way(); }
