"""Writes C functions of many shapes, for compilers to give many prologues and epilogues."""

import random

PRELUDE = """
volatile long sink;
__attribute__((noinline)) long helper(long x) { sink = x; return x % 3; }
__attribute__((noinline)) long fill(volatile char* bytes, long x) { bytes[0] = x; return bytes[0] & 1; }
__attribute__((noinline, cold)) void rare(void) { sink = 1; }
"""
STATEMENTS = [
    "if (a % {n} == 0) return {value};",
    "if (__builtin_expect(b % {n} == 1, 0)) {{ rare(); r = {value}; goto out; }}",
    "if (b % {n}) r = {value}; else r += helper(b);",
    "for (long i = 0; i < a % 50; i++) {{ r += sink; if (i == b) goto out; }}",
    "do {{ sink = r; r = {value}; }} while (--b % 40 > 0);",
    "{{ volatile char bytes[{n} * 16]; r ^= fill(bytes, a); }}",
    "r ^= fill(__builtin_alloca(a % 64 + 1), b);",
    "{{ volatile char bytes[8] __attribute__((aligned(64))); r ^= fill(bytes, b); }}",
    "switch (a % 7) {{ case 0: return 0; case 1: sink = 2; break; case 2: r = helper(a); goto out;"
    " case 3: r = b & 1; goto out; case 4: r++; break; case 5: return {value}; }}",
    "if (a % {n} == 1) return helper(b);",
    "*cell = r;",
    "r = helper(r + a) * helper(b);",
]
VALUES = ["0", "-1", "r", "a & 1", "b % 2", "helper(a)", "(r > 1)", "*cell", "(long)(a & 1) << 32", "sink"]


def source(count, seed):
    chance = random.Random(seed)

    def filled(text):
        return text.format(n=chance.randint(2, 5), value=chance.choice(VALUES))

    functions = []
    for number in range(count):
        body = " ".join(filled(each) for each in chance.choices(STATEMENTS, k=chance.randint(0, 4)))
        ending = filled(
            chance.choice(["return r;", "return r;", "return {value};", "*cell = b & 1; return *cell;"])
        )
        functions.append(
            f"{chance.choice(['long', 'unsigned'])} random_{number}_f(long a, long b, long* cell) "
            f"{{ long r = (a + {number * 2}) % {number + 2} & 1; {body} out: {ending} }}"
        )
    return PRELUDE + "\n".join(functions)
