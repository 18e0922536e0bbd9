// How the agent talks to the tracer: it calls a function that does nothing, which BPF probes.
#include <jni.h>

#include "bpf/abi.h"
#include "user/agents/marker.h"

DEFINE_VERSION(infertrace_java_version_, AGENT_VERSION);
DEFINE_SEMAPHORE(infertrace_java_semaphore);
DEFINE_MARKER(infertrace_java_marker);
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
