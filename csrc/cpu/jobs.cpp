#include "jobs.h"

#include "../types.h"

namespace fastspeech {

FS_API int fs_choose_threads(int64_t count) {
  chosen_threads = int(count);
  return kOk;
}

}  // namespace fastspeech
