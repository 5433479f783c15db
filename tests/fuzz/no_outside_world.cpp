// Submit files and configurations can run commands and read files. The linker puts these in the way, so that no
// generated input does.
#include <cerrno>

#include <glob.h>

extern "C" {

int __wrap_fork() {
  errno = EPERM;
  return -1;
}

int __wrap_open(const char* /*path*/, int /*flags*/, ...) {
  errno = ENOENT;
  return -1;
}

int __wrap_glob(const char* /*pattern*/, int /*flags*/, int (* /*on_error*/)(const char*, int), glob_t* /*found*/) {
  return GLOB_NOMATCH;
}
}
