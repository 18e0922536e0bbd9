#include "capture/overhead_meter.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/clock.h"
#include "symbols/process_maps.h"

// The kernel emulates the first instruction of the one, and steps that of the other.
extern "C" void infertrace_emulated_site();
extern "C" void infertrace_stepped_site();
#if defined(__x86_64__)
__asm__(
    ".pushsection .text\n"
    "infertrace_emulated_site: push %rax; pop %rax; ret\n"
    "infertrace_stepped_site: ret\n"
    ".popsection");
#else
__asm__(
    ".pushsection .text\n"
    ".balign 4\n"
    "infertrace_emulated_site: ret\n"
    "infertrace_stepped_site: mov x9, x9; ret\n"
    ".popsection");
#endif

namespace infertrace {
namespace {

// The median round, without the program's own part.
std::int64_t time_hit(const BpfTracer& tracer, void (*function)()) {
  constexpr int kCalls = 21;
  std::array<std::int64_t, 9> rounds_ns{};
  for (std::int64_t& round_ns : rounds_ns) {
    const it_hits before = tracer.hits();
    const std::int64_t began_ns = monotonic_ns();
    for (int call = 0; call < kCalls; ++call) {
      function();
    }
    round_ns = monotonic_ns() - began_ns;
    round_ns -= static_cast<std::int64_t>(tracer.hits().program_ns - before.program_ns);
  }
  std::ranges::sort(rounds_ns);
  return std::max<std::int64_t>(rounds_ns.at(rounds_ns.size() / 2) / kCalls, 1);
}

// The median hit after a pause that is spent as a model would, going over more data than a CPU's own caches
// hold.
std::int64_t time_cold_hit(void (*function)()) {
  constexpr std::size_t kCacheLine = 64;
  std::vector<char> data(std::size_t{2} << 20);
  std::array<std::int64_t, 7> hits_ns{};
  for (std::int64_t& hit_ns : hits_ns) {
    for (const std::int64_t until_ns = monotonic_ns() + IT_COLD_AFTER_NS; monotonic_ns() < until_ns;) {
      for (std::size_t at = 0; at < data.size(); at += kCacheLine) {
        *static_cast<volatile char*>(&data[at]) = 1;
      }
    }
    const std::int64_t began_ns = monotonic_ns();
    function();
    hit_ns = monotonic_ns() - began_ns;
  }
  std::ranges::sort(hits_ns);
  return hits_ns.at(hits_ns.size() / 2);
}

}  // namespace

void OverheadMeter::calibrate(Linker& linker) {
  const auto address_of = [](void (*function)()) { return reinterpret_cast<std::uint64_t>(function); };
  for (const MappedFile& file : mapped_code_files(::getpid()).value_or(std::vector<MappedFile>())) {
    const auto opened = address_of(infertrace_emulated_site) - file.address < file.size
                            ? open_mapped_file(file)
                            : fail("it is another file");
    if (!opened) {
      continue;
    }
    const auto site = [&](SiteId id, void (*function)()) {
      return ActiveSite{id, {.offset = address_of(function) - file.address + file.offset}};
    };
    FileProbes probes;
    if (linker.add({::getpid(), ::getpid()}, *opened,
                   {site(kFirstSpareSite, infertrace_emulated_site),
                    site(kFirstSpareSite + 1, infertrace_stepped_site)},
                   probes)) {
      costs_ = {time_hit(tracer_, infertrace_emulated_site), time_hit(tracer_, infertrace_stepped_site)};
      cold_extra_ns_ =
          std::max<std::int64_t>(time_cold_hit(infertrace_emulated_site) - costs_.emulated_ns, 0);
    }
    linker.retire(probes);
  }
  taken_ = tracer_.hits();
}

std::optional<Overhead> OverheadMeter::take() {
  const it_hits now = tracer_.hits();
  const it_hits before = std::exchange(taken_, now);
  const auto hits = static_cast<std::int64_t>(now.count - before.count);
  if (hits == 0 || costs_.emulated_ns == 0) {
    return std::nullopt;
  }
  const auto stepped = static_cast<std::int64_t>(now.stepped - before.stepped);
  const auto program_ns = static_cast<std::int64_t>(now.program_ns - before.program_ns);
  costs_.program_ns = static_cast<std::int64_t>(now.program_ns / now.count);
  const std::int64_t warm_ns = ((hits - stepped) * costs_.emulated_ns) + (stepped * costs_.stepped_ns);
  const double cold_hits = static_cast<double>(now.cooling_ns - before.cooling_ns) / double{IT_COLD_AFTER_NS};
  const auto cold_ns = static_cast<std::int64_t>(cold_hits * static_cast<double>(cold_extra_ns_));
  return Overhead{hits, warm_ns + cold_ns + program_ns};
}

}  // namespace infertrace
