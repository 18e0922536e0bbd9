// Finds the target's own CUPTI. Loading another would break the libraries that the target loads later.
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent.h"

USE_OLD_VERSION(dlopen);
USE_OLD_VERSION(dlsym);
USE_OLD_VERSION(dlerror);
USE_OLD_VERSION(dladdr);

enum { OLDEST_VERSION = 17, FIRST_UNKNOWN_VERSION = 140000 };  // CUDA 12.0 and 14.0

struct Cupti cupti;

struct Search {
  const char* prefix;
  char path[PATH_MAX];
};

static int match_name(struct dl_phdr_info* library, size_t size, void* data) {
  struct Search* search = data;
  const char* slash = strrchr(library->dlpi_name, '/');
  return slash && strncmp(slash + 1, search->prefix, strlen(search->prefix)) == 0 &&
         snprintf(search->path, sizeof search->path, "%s", library->dlpi_name) > 0;
}

static void* open_library(const char* path) {
  return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

// `folder` and `below` are joined as they are; with both empty the loader searches.
static void* open_in(const char* folder, const char* below, int major) {
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s%slibcupti.so.%d", folder, below, major);
  return open_library(path);
}

static void* open_system_copy(int major) {
  static const char* const folders[] = {"", "/usr/local/cuda/lib64/", "/usr/local/cuda/extras/CUPTI/lib64/"};
  void* library = NULL;
  for (size_t index = 0; !library && index < COUNT_OF(folders); index++) {
    library = open_in(folders[index], "", major);
  }
  return library;
}

// The layouts are those of conda and of CUDA 13's wheels, of CUDA 12's wheels, and of the toolkit.
static void* open_beside(char* runtime, const char* prefix) {
  static const char* const layouts[] = {"/", "/../../cuda_cupti/lib/", "/../extras/CUPTI/lib64/",
                                        "/../../../extras/CUPTI/lib64/"};
  char* slash = strrchr(runtime, '/');
  const int major = (int)strtol(slash + 1 + strlen(prefix), NULL, 10);
  *slash = '\0';
  void* library = NULL;
  for (size_t index = 0; !library && index < COUNT_OF(layouts); index++) {
    library = open_in(runtime, layouts[index], major);
  }
  return library ? library : open_system_copy(major);
}

static void* find_library(void) {
  const char* chosen = secure_getenv("INFERTRACE_CUPTI");
  if (chosen && *chosen) {
    return open_library(chosen);
  }
  struct Search search = {.prefix = "libcupti"};
  if (dl_iterate_phdr(match_name, &search)) {
    return open_library(search.path);
  }
  search.prefix = "libcudart.so.";
  if (dl_iterate_phdr(match_name, &search)) {
    return open_beside(search.path, search.prefix);
  }
  void* newer = open_system_copy(13);
  return newer ? newer : open_system_copy(12);
}

bool load_cupti(struct it_gpu_status* status) {
  static void* library;
  if (!library) {
    library = find_library();
    bool is_whole = library != NULL;
#define LOOK_UP(name) cupti.name = is_whole ? dlsym(library, #name) : NULL;
#define REQUIRE(name) LOOK_UP(name) is_whole = cupti.name != NULL;
    NEWER_CUPTI_FUNCTIONS(LOOK_UP)
    CUPTI_FUNCTIONS(REQUIRE)
    if (!is_whole) {
      library = NULL;
      const char* reason = dlerror();
      status->state = IT_GPU_NO_LIBRARY;
      snprintf(status->text, sizeof status->text, "%s", reason ? reason : "");
      return false;
    }
  }
  Dl_info place;
  snprintf(status->text, sizeof status->text, "%s",
           dladdr(cupti.cuptiGetVersion, &place) ? place.dli_fname : "");
  status->state = IT_GPU_UNSUPPORTED;
  return cupti.cuptiGetVersion(&status->version) == CUPTI_SUCCESS && status->version >= OLDEST_VERSION &&
         status->version < FIRST_UNKNOWN_VERSION;
}
