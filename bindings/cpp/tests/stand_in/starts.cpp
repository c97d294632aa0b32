#include "starts.cu"
