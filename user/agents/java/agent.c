// The JVMTI side of the agent. It runs inside someone else's JVM, so it needs only libc, prints nothing, and
// leaves no exception pending. The tracer loads it twice:
//   init          defines the agent's classes
//   enable:FILE   wraps the methods that FILE lists
// A JVM binds an agent's native methods only once its first load has returned, hence the two steps.
#include <jvmti.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "bpf/abi.h"

#define EMBED(name, file)                                                                   \
  __asm__(".pushsection .rodata\n" #name "_start: .incbin \"" CLASSES "/" file "\"\n" #name \
          "_end:\n"                                                                         \
          ".popsection");                                                                   \
  extern const jbyte name##_start[] __attribute__((visibility("hidden")));                  \
  extern const jbyte name##_end[] __attribute__((visibility("hidden")))
#define BYTES(name) name##_start, (jsize)(name##_end - name##_start)

// They are in java.lang because that is the one package which every class loader can see.
EMBED(hook, "java/lang/InfertraceHook.class");
EMBED(loader, "java/lang/InfertraceLoader.class");
EMBED(rule, "java/lang/InfertraceRule.class");
EMBED(session, "java/lang/InfertraceSession.class");
EMBED(span, "java/lang/InfertraceSpan.class");
EMBED(rewriter, "rewriter.jar");

static jvmtiEnv* jvmti;
static jclass session_class;
static jmethodID transform_method;

static int failed(JNIEnv* jni) {
  const int pending = (*jni)->ExceptionCheck(jni);
  (*jni)->ExceptionClear(jni);
  return pending;
}

static jbyteArray to_array(JNIEnv* jni, const jbyte* bytes, jsize length) {
  jbyteArray array = (*jni)->NewByteArray(jni, length);
  if (array) {
    (*jni)->SetByteArrayRegion(jni, array, 0, length, bytes);
  }
  return failed(jni) ? NULL : array;
}

static void JNICALL on_class_file(jvmtiEnv* env, JNIEnv* jni, jclass redefined, jobject loader,
                                  const char* name, jobject domain, jint length, const unsigned char* bytes,
                                  jint* new_length, unsigned char** new_bytes) {
  // The agent's own code runs on the boot classes, so wrapping one would recurse.
  if (!loader || !name || (*jni)->ExceptionCheck(jni)) {
    return;
  }
  jbyteArray original = to_array(jni, (const jbyte*)bytes, length);
  jstring class_name = original ? (*jni)->NewStringUTF(jni, name) : NULL;
  if (failed(jni) || !class_name) {
    return;
  }
  jbyteArray rewritten =
      (*jni)->CallStaticObjectMethod(jni, session_class, transform_method, loader, class_name, original);
  if (failed(jni) || !rewritten) {
    return;
  }
  const jsize size = (*jni)->GetArrayLength(jni, rewritten);
  if ((*env)->Allocate(env, size, new_bytes) == JVMTI_ERROR_NONE) {
    (*jni)->GetByteArrayRegion(jni, rewritten, 0, size, (jbyte*)*new_bytes);
    *new_length = size;
  }
}

void infertrace_java_marker(const struct it_java_message* message);

// These two run on the collector's thread while Java's are stopped, and may call nothing of the JVM's.
static __s64 collection_began_ns;

static __s64 monotonic_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec * 1000000000LL) + now.tv_nsec;
}

static void JNICALL on_collection_start(jvmtiEnv* env) {
  collection_began_ns = monotonic_ns();
}

static void JNICALL on_collection_finish(jvmtiEnv* env) {
  if (collection_began_ns != 0) {
    infertrace_java_marker(
        &(struct it_java_message){.kind = IT_JAVA_PAUSE, .value = monotonic_ns() - collection_began_ns});
  }
  collection_began_ns = 0;
}

static jint acquire_capabilities(JavaVM* vm) {
  if (!jvmti && (*vm)->GetEnv(vm, (void**)&jvmti, JVMTI_VERSION_1_1) != JNI_OK) {
    return IT_AGENT_NO_CAPABILITY;
  }
  // Without this one, only the pauses are unknown.
  (*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){.can_generate_garbage_collection_events = 1});
  const jvmtiCapabilities wanted = {.can_retransform_classes = 1};
  return (*jvmti)->AddCapabilities(jvmti, &wanted) == JVMTI_ERROR_NONE ? IT_AGENT_OK : IT_AGENT_NO_CAPABILITY;
}

static jclass define(JNIEnv* jni, const jbyte* bytes, jsize length) {
  jclass defined = (*jni)->DefineClass(jni, NULL, NULL, bytes, length);
  return failed(jni) ? NULL : defined;
}

static jint init(JNIEnv* jni) {
  if (session_class) {
    return IT_AGENT_OK;
  }
  const bool has_helpers = define(jni, BYTES(hook)) && define(jni, BYTES(loader)) &&
                           define(jni, BYTES(rule)) && define(jni, BYTES(span));
  jclass session = has_helpers ? define(jni, BYTES(session)) : NULL;
  if (!session) {
    return IT_AGENT_NO_CLASSES;
  }
  transform_method =
      (*jni)->GetStaticMethodID(jni, session, "transform", "(Ljava/lang/ClassLoader;Ljava/lang/String;[B)[B");
  const jvmtiEventCallbacks callbacks = {.ClassFileLoadHook = on_class_file,
                                         .GarbageCollectionStart = on_collection_start,
                                         .GarbageCollectionFinish = on_collection_finish};
  if (failed(jni) || (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) != JVMTI_ERROR_NONE) {
    return IT_AGENT_NO_CLASSES;
  }
  session_class = (*jni)->NewGlobalRef(jni, session);
  return IT_AGENT_OK;
}

static jint enable(JNIEnv* jni, const char* path) {
  jmethodID method = (*jni)->GetStaticMethodID(jni, session_class, "enable", "(Ljava/lang/String;[B)V");
  jbyteArray jar = failed(jni) ? NULL : to_array(jni, BYTES(rewriter));
  jstring rules = jar ? (*jni)->NewStringUTF(jni, path) : NULL;
  if (rules) {
    (*jni)->CallStaticVoidMethod(jni, session_class, method, rules, jar);
  }
  return failed(jni) || !rules ? IT_AGENT_NOT_ENABLED : IT_AGENT_OK;
}

// With -agentpath the agent only announces that it may retransform classes. JDK 17 then keeps track of what
// depends on them, and need not discard all compiled code at the first attach.
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM* vm, char* options, void* reserved) {
  acquire_capabilities(vm);
  return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM* vm, char* options, void* reserved) {
  static const char kEnable[] = "enable:";
  JNIEnv* jni = NULL;
  if ((*vm)->GetEnv(vm, (void**)&jni, JNI_VERSION_1_8) != JNI_OK || acquire_capabilities(vm) != IT_AGENT_OK) {
    return IT_AGENT_NO_CAPABILITY;
  }
  if ((*jni)->PushLocalFrame(jni, 16) != JNI_OK) {
    failed(jni);
    return IT_AGENT_NO_CLASSES;
  }
  jint result = init(jni);
  if (result == IT_AGENT_OK && options && strncmp(options, kEnable, strlen(kEnable)) == 0) {
    result = enable(jni, options + strlen(kEnable));
  }
  (*jni)->PopLocalFrame(jni, NULL);
  return result;
}

JNIEXPORT void JNICALL Java_java_lang_InfertraceSession_watchEvents(JNIEnv* jni, jclass self, jboolean on) {
  const jvmtiEventMode mode = on ? JVMTI_ENABLE : JVMTI_DISABLE;
  collection_began_ns = 0;
  (*jvmti)->SetEventNotificationMode(jvmti, mode, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, NULL);
  (*jvmti)->SetEventNotificationMode(jvmti, mode, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, NULL);
  (*jvmti)->SetEventNotificationMode(jvmti, mode, JVMTI_EVENT_GARBAGE_COLLECTION_START, NULL);
}

JNIEXPORT jobjectArray JNICALL Java_java_lang_InfertraceSession_loadedClasses(JNIEnv* jni, jclass self) {
  jclass class_class = (*jni)->GetObjectClass(jni, self);
  jint count = 0;
  jclass* classes = NULL;
  (*jvmti)->GetLoadedClasses(jvmti, &count, &classes);
  (*jni)->EnsureLocalCapacity(jni, count + 16);
  failed(jni);
  jobjectArray array = (*jni)->NewObjectArray(jni, count, class_class, NULL);
  for (jint index = 0; array && index < count; index++) {
    jboolean modifiable = JNI_FALSE;
    (*jvmti)->IsModifiableClass(jvmti, classes[index], &modifiable);
    (*jni)->SetObjectArrayElement(jni, array, index, modifiable ? classes[index] : NULL);
  }
  (*jvmti)->Deallocate(jvmti, (unsigned char*)classes);
  return array;
}

JNIEXPORT jint JNICALL Java_java_lang_InfertraceSession_retransform(JNIEnv* jni, jclass self, jclass target) {
  return (jint)(*jvmti)->RetransformClasses(jvmti, 1, &target);
}
