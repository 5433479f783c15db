// What Allot uses of libfmt.so, which Debian has in no static form and which would bring libstdc++.so with it. With
// another version of fmt this is empty, and the shared library serves.
#include <fmt/core.h>

#if FMT_VERSION / 10000 == 9
#include <fmt/format-inl.h>

namespace fmt::detail {

template thousands_sep_result<char> thousands_sep_impl<char>(locale_ref);
template char decimal_point_impl<char>(locale_ref);

}  // namespace fmt::detail
#endif
