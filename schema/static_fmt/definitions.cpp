// What Allot uses of libfmt.so, which systems have in no static form and which would bring libstdc++.so with it.
#include <fmt/format-inl.h>

// fmt 12 moved locale_ref out of its namespace `detail`. From in here either is found.
namespace fmt::detail {

template thousands_sep_result<char> thousands_sep_impl<char>(locale_ref);
template char decimal_point_impl<char>(locale_ref);

}  // namespace fmt::detail
