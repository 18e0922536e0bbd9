// The fixed start of a report. Its policy forbids scripts and every request, so it is safe to open from a
// ticket.
#pragma once

namespace infertrace {

constexpr const char* kPageStart = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>infertrace report</title>
<style>
:root { color-scheme: light dark; --faint: light-dark(#e3e7ec, #333a44); --dim: light-dark(#5b6570, #9aa4b0);
  --range: light-dark(#d3e3f6, #24384f); --tail: light-dark(#6ea4e0, #4a83c3); --median: light-dark(#123f73, #d3e3f6);
  --alarm: light-dark(#c22a2a, #ff7b72); }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1240px; margin: 20px auto; padding: 0 20px; }
h1 { font-size: 22px; margin: 0; }
h2 { font-size: 17px; margin: 26px 0 6px; padding-top: 12px; border-top: 1px solid var(--faint); }
h2, li, td:first-child { overflow-wrap: anywhere; }
p { color: var(--dim); margin: 4px 0 12px; }
p.gpu { color: inherit; margin: 4px 0; }
ul { border-left: 4px solid #e0a020; background: #e0a0201c; margin: 12px 0; padding: 8px 12px 8px 28px; }
.row { display: flex; flex-wrap: wrap; gap: 8px 28px; align-items: flex-start; margin-bottom: 8px; overflow-x: auto; }
figure { flex: 1 1 320px; max-width: 480px; margin: 0; }
figcaption, caption { font-weight: 600; text-align: left; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 2px 0 2px 18px; text-align: right; border-bottom: 1px solid var(--faint); white-space: nowrap; }
th { color: var(--dim); font-size: 12px; }
th:first-child, td:first-child { text-align: left; padding-left: 0; white-space: pre-wrap; }
.alarm { color: var(--alarm); font-weight: 600; }
i { display: inline-block; width: 10px; height: 10px; margin: 0 4px 0 12px; }
i:first-child { margin-left: 0; }
svg text { fill: var(--dim); font-size: 11px; }
.grid { stroke: var(--faint); }
.range { fill: var(--range); background: var(--range); }
.tail { fill: var(--tail); background: var(--tail); }
.median { fill: var(--median); background: var(--median); }
.error { fill: var(--alarm); background: var(--alarm); }
</style>
<h1>infertrace report</h1>
)";

constexpr const char* kLegend =
    R"(<p><i class="median"></i>median<i class="tail"></i>up to p99<i class="range"></i>all successful calls)"
    R"(<i class="error"></i>errors. Latency axes are logarithmic; point at a bar for its figures.</p>)";

}  // namespace infertrace
