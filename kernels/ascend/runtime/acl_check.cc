// Compiles only if acl.h agrees with the CANN toolkit's own header. It makes no code.

#include <type_traits>

#include "acl/acl.h"
#include "acl/error_codes/rt_error_codes.h"
#include "kernels/ascend/runtime/acl.h"

namespace linalgd::ascend {
namespace {

template <typename T>
using EnumAsInt = std::conditional_t<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T>;

template <typename Result, typename... Parameters>
auto WithEnumsAsInts(Result (*)(Parameters...)) -> Result (*)(EnumAsInt<Parameters>...);

#define LINALGD_CHECK_FUNCTION(result, name, parameters)                                         \
  static_assert(std::is_same_v<decltype(WithEnumsAsInts(::name)), decltype(AclFunctions::name)>, \
                #name);
LINALGD_ACL_FUNCTIONS(LINALGD_CHECK_FUNCTION)

#define LINALGD_CHECK_CONSTANT(name, header_name, value) \
  static_assert(name == header_name, #header_name);
LINALGD_ACL_CONSTANTS(LINALGD_CHECK_CONSTANT)

}  // namespace
}  // namespace linalgd::ascend
