#pragma once

namespace bench {

using Handle = Allocator::Handle;
using u32 = unsigned;
using u64 = unsigned long long;

}  // namespace bench
