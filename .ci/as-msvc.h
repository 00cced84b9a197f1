/* Lets Clang's MSVC target read MinGW's C library, in place of Microsoft's. */
#pragma clang system_header
#pragma push_macro("_MSC_VER")
#undef _MSC_VER
#define __MINGW32__ 1
#define __MINGW64__ 1
#include <_mingw.h>
#undef __forceinline
#undef __MINGW32__
#pragma pop_macro("_MSC_VER")
