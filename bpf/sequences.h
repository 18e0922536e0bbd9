// Reports which sequences the tokens of a language model's batch belong to.
#pragma once

#include "output.h"

struct token_walk {
  struct it_token_record* out;
};

// Without these arrays a batch is one sequence, and wants a result for its last token.
static long add_token(__u32 index, const struct token_walk* walk) {
  struct it_token_record* out = walk->out;
  __s32 sequence = 0;
  __s8 output = index + 1 == out->batch.tokens ? 1 : 0;
  if (out->batch.sequences) {
    const __u64 list = word_at(out->batch.sequences + (index * sizeof(__u64)));
    out->is_partial |= bpf_probe_read_user(&sequence, sizeof(sequence), (const void*)list) != 0;
  }
  if (out->batch.outputs) {
    out->is_partial |=
        bpf_probe_read_user(&output, sizeof(output), (const void*)(out->batch.outputs + index)) != 0;
  }
  struct it_run* run = &out->runs[(out->count - 1) % IT_MAX_RUNS];
  if (out->count == 0 || run->sequence != sequence) {
    out->is_partial |= out->count >= IT_MAX_RUNS;
    run = &out->runs[out->count++ % IT_MAX_RUNS];
    *run = (struct it_run){.sequence = sequence, .position = -1};
    if (out->batch.positions) {
      const __u64 address = out->batch.positions + (index * sizeof(__s32));
      out->is_partial |=
          bpf_probe_read_user(&run->position, sizeof(run->position), (const void*)address) != 0;
    }
  }
  run->tokens++;
  run->outputs += output != 0 ? 1 : 0;
  return out->is_partial & 1;
}

// A call without this record has unknown sequences.
__noinline int output_sequences(const struct call_record* record) {
  struct token_walk walk = {record && has_room(IT_ENTER) ? bpf_ringbuf_reserve(&records, sizeof(*walk.out), 0)
                                                         : NULL};
  struct it_token_record* out = walk.out;
  if (!out) {
    return 0;
  }
  out->header = record->header;
  out->header.kind = IT_RECORD_TOKENS;
  out->count = 0;
  out->is_partial = bpf_probe_read_user(&out->batch, sizeof(out->batch),
                                        (const void*)record->values.fields[IT_NODE]) != 0 ||
                    (__u32)out->batch.tokens > IT_MAX_TOKENS;
  if (!out->is_partial) {
    bpf_loop(out->batch.tokens, add_token, &walk, 0);
  }
  bpf_ringbuf_submit(out, BPF_RB_NO_WAKEUP);
  return 0;
}
