#include "capture/jvm/quit_handler.h"

#include <bpf/bpf.h>

#include <memory>

#include "base/fd.h"
#include "signal_handler.skel.h"

namespace infertrace {

Result<std::uint64_t> read_quit_handler(pid_t pid) {
  const std::unique_ptr<signal_handler_bpf, decltype(&signal_handler_bpf__destroy)> skeleton(
      signal_handler_bpf__open_and_load(), &signal_handler_bpf__destroy);
  bpf_iter_link_info one_task{};
  one_task.task.tid = static_cast<__u32>(pid);
  bpf_link_create_opts options{};
  options.sz = sizeof options;
  options.iter_info = &one_task;
  options.iter_info_len = sizeof one_task;
  const Fd link(skeleton ? bpf_link_create(bpf_program__fd(skeleton->progs.write_quit_handler), 0,
                                           BPF_TRACE_ITER, &options)
                         : -1);
  const Fd iterator(link ? bpf_iter_create(link.get()) : -1);
  std::uint64_t handler = 0;
  if (!iterator || ::read(iterator.get(), &handler, sizeof handler) != sizeof handler) {
    return fail("it has no attach socket, and the kernel did not say whether SIGQUIT is safe for it",
                "start it with -XX:+StartAttachListener");
  }
  return handler;
}

}  // namespace infertrace
