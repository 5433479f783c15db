// conda-forge's jemalloc replaces free, but not aligned_alloc, which Asio calls. It would be given blocks of the C
// library's to free.
#include <algorithm>
#include <cstdlib>

extern "C" void* aligned_alloc(size_t alignment, size_t size) noexcept {
  void* block = nullptr;
  return posix_memalign(&block, std::max(alignment, sizeof(void*)), size) == 0 ? block : nullptr;
}
