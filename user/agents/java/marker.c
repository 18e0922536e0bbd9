// How the agent talks to the tracer: it calls a function that does nothing, which BPF probes.
#include <jni.h>

#include "bpf/abi.h"

#define JOIN(left, right) left##right
#define VERSION_SYMBOL(version) JOIN(infertrace_java_version_, version)

// An agent cannot be unloaded, so the tracer checks this name before it uses one that is already there.
JNIEXPORT const char VERSION_SYMBOL(AGENT_VERSION) = 1;

// The kernel counts the probes on the marker here, and so tells the agent when the tracer has died. It can
// do that only in a page that comes from the file.
JNIEXPORT volatile unsigned short infertrace_java_semaphore __attribute__((section(".data")));

// It starts with an instruction that the kernel emulates, which costs a tenth of one that it steps.
#if defined(__x86_64__)
#define DO_NOTHING "jmp 1f\n1: ret\n"
#else
#define DO_NOTHING "b 1f\n1: ret\n"
#endif
__asm__(
    ".pushsection .text\n.globl infertrace_java_marker\n.protected infertrace_java_marker\n"
    ".type infertrace_java_marker, %function\ninfertrace_java_marker:\n" DO_NOTHING
    ".size infertrace_java_marker, . - infertrace_java_marker\n.popsection");
void infertrace_java_marker(const struct it_java_message* message);

static void send_text(JNIEnv* jni, struct it_java_message message, jbyteArray bytes) {
  char text[IT_MAX_TEXT] = {0};
  const jsize length = (*jni)->GetArrayLength(jni, bytes);
  (*jni)->GetByteArrayRegion(jni, bytes, 0, length < IT_MAX_TEXT ? length : IT_MAX_TEXT - 1, (jbyte*)text);
  message.text = (__u64)text;
  infertrace_java_marker(&message);
}

JNIEXPORT jboolean JNICALL Java_java_lang_InfertraceHook_isTraced(JNIEnv* jni, jclass self) {
  return infertrace_java_semaphore != 0;
}

JNIEXPORT void JNICALL Java_java_lang_InfertraceHook_sendMethod(JNIEnv* jni, jclass self, jint method,
                                                                jint rule, jbyteArray name) {
  send_text(jni, (struct it_java_message){.kind = IT_JAVA_METHOD, .method = method, .value = rule}, name);
}

JNIEXPORT void JNICALL Java_java_lang_InfertraceHook_sendModel(JNIEnv* jni, jclass self, jint model,
                                                               jbyteArray text) {
  send_text(jni, (struct it_java_message){.kind = IT_JAVA_MODEL, .model = model}, text);
}

JNIEXPORT void JNICALL Java_java_lang_InfertraceHook_sendProblem(JNIEnv* jni, jclass self, jbyteArray text) {
  send_text(jni, (struct it_java_message){.kind = IT_JAVA_PROBLEM}, text);
}

JNIEXPORT void JNICALL Java_java_lang_InfertraceHook_sendBegin(JNIEnv* jni, jclass self, jint method,
                                                               jlong span, jlong parent, jlong handle,
                                                               jlong items, jint model) {
  infertrace_java_marker(&(struct it_java_message){.kind = IT_JAVA_BEGIN,
                                                   .method = method,
                                                   .span = span,
                                                   .parent = parent,
                                                   .handle = handle,
                                                   .value = items,
                                                   .model = model});
}

JNIEXPORT void JNICALL Java_java_lang_InfertraceHook_sendEnd(JNIEnv* jni, jclass self, jlong span,
                                                             jboolean threw, jint model) {
  infertrace_java_marker(
      &(struct it_java_message){.kind = IT_JAVA_END, .span = span, .threw = threw, .model = model});
}

JNIEXPORT void JNICALL Java_java_lang_InfertraceHook_sendTimed(JNIEnv* jni, jclass self, jint method,
                                                               jlong duration_ns, jboolean threw) {
  infertrace_java_marker(&(struct it_java_message){
      .kind = IT_JAVA_TIMED, .method = method, .value = duration_ns, .threw = threw});
}
