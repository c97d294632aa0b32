// All of a process's source files and contexts. Each context gets a heap when it first needs one.

#pragma once

#include "context.h"

namespace warpheap_detail {

// A file with device code.
struct SourceFile {
  // Fails if the file has no code for the current GPU. It has the runtime make a context if need
  // be.
  bool (*locate)(Module* module);
  Queries queries;
  bool is_checked;
  // Counts from 1, in the order of loading.
  Size number;
};

// Visible, so that a program and its shared libraries have the same one.
class __attribute__((visibility("default"))) Program {
 public:
  // Runs `work` on the only instance, and returns true. Calls that come back here meanwhile are the
  // header's own, and return false at once.
  template <class Work>
  static bool with(Work work) {
    bool& is_inside = inside();
    if (is_inside) return false;
    Program& program = only();
    const Locked locked(program.mutex_);
    is_inside = true;
    work(program);
    is_inside = false;
    return true;
  }

  void add(SourceFile* file) {
    file->number = ++files_loaded_;
    files_.add(file);
  }

  void remove(SourceFile* file) { files_.remove(file); }

  // Has the current context's heaps ready for a launch. Returns the context, if there is one.
  Context* prepare() {
    Context* const context = current();
    if (context == nullptr) return nullptr;
    if (context->files_seen < files_loaded_) {
      Module module;
      for (const SourceFile* file : files_) {
        if (file->number > context->files_seen && file->locate(&module)) {
          context->heaps[file->is_checked].add(module);
        }
      }
      context->files_seen = files_loaded_;
    }
    const Queries* const queries[] = {queries_for(false), queries_for(true)};
    context->make_ready(queries);
    if (process_ == 0 && (context->heaps[0].memory() | context->heaps[1].memory()) != 0) {
      // After the runtime has registered its own end, so that this runs before that.
      process_ = process_id();
      call_at_exit([] { with([](Program& program) { program.end(); }); });
    }
    return context;
  }

  // For a module that the program has loaded itself, which may have been compiled with the header.
  void adopt(Address loaded) {
    Module module = {0, 0};
    Binding binding;
    Size bytes = 0;
    if (WARPHEAP_DRIVER(ModuleGetGlobal_v2, &module.binding, &bytes, loaded,
                        "warpheap_replacement") ||
        bytes != sizeof binding || SideStream().read(&binding, module.binding) != 0 ||
        binding.target.heap != 0) {
      return;
    }
    // As NVRTC and as nvcc name it.
    const char* const names[] = {"warpheap_init_kernel", "_Z20warpheap_init_kernelPvm"};
    for (const char* name : names) {
      if (WARPHEAP_DRIVER(ModuleGetFunction, &module.init_kernel, loaded, name) != 0) continue;
      if (Context* const context = current()) context->heaps[binding.is_checked != 0].add(module);
      prepare();
      return;
    }
  }

  // A library has a module for each context.
  void adopt_library(Address library) {
    Address loaded = 0;
    if (current() != nullptr && WARPHEAP_DRIVER(LibraryGetModule, &loaded, library) == 0)
      adopt(loaded);
  }

  // `set` is the program's own call. Returns false without making it if blocks are in the way.
  template <class Set>
  bool set_limit(int name, Size value, Set set) {
    Size before = 0, after = 0;
    Context* const context = name == kHeapLimit || name == kStackLimit ? current() : nullptr;
    if (context == nullptr) return set(), true;
    if (name == kStackLimit) {
      if (set()) context->keep_extra_stack();
      return true;
    }
    const Queries* const queries[] = {queries_for(false), queries_for(true)};
    const bool is_free = context->can_resize(queries);
    WARPHEAP_DRIVER(CtxGetLimit, &before, name);
    if (!is_free) return value == before && (set(), true);
    if (!set() || WARPHEAP_DRIVER(CtxGetLimit, &after, name) != 0) return true;
    // Kernels that were looked up before may be launched in ways that nothing here sees.
    const bool had_heap = (context->heaps[0].memory() | context->heaps[1].memory()) != 0;
    print_report(*context);
    context->resize(value, after);
    if (had_heap) prepare();
    return true;
  }

  void correct_limit(int name, Size* value) {
    const Context* const context = name == kStackLimit ? known() : nullptr;
    if (context != nullptr) *value = context->own_stack(*value);
  }

  // The current context is about to end, and its heaps with it.
  void end_context() {
    Context* const context = known();
    if (context == nullptr) return;
    print_report(*context);
    for (Heap& heap : context->heaps) heap.end_with_context();
  }

 private:
  struct Named {
    // Unlike a context's device or its address, this is never used again.
    Word id;
    Context* context;
  };

  // It has no destructor, since other statics may launch kernels as they end.
  static Program& only() {
    static Program program;
    return program;
  }

  static bool& inside() {
    static thread_local bool is_inside = false;
    return is_inside;
  }

  Context* known() const {
    Word id = 0;
    if (WARPHEAP_DRIVER(CtxGetId, Address(), &id) != 0) return nullptr;
    for (const Named& named : names_) {
      if (named.id == id) return named.context;
    }
    return nullptr;
  }

  Context* current() {
    if (Context* const context = known()) return context;
    Binding binding = {};
    Module module;
    for (const SourceFile* file : files_) {
      if (file->locate(&module) && SideStream().read(&binding, module.binding) == 0) break;
    }
    // The thread may have had no context until now.
    if (Context* const context = known()) return context;
    Named named = {0, nullptr};
    if (WARPHEAP_DRIVER(CtxGetId, Address(), &named.id) != 0) return nullptr;
    // A green context has an id of its own, but its primary context's memory and variables.
    for (Context* context : contexts_) {
      const Address heap = context->heaps[binding.is_checked != 0].memory();
      if (heap != 0 && heap == binding.target.heap) named.context = context;
    }
    if (named.context == nullptr) {
      // It may follow one that has ended in a way that nothing here sees.
      for (Context* context : contexts_) {
        for (Heap& heap : context->heaps) heap.end_if_context_has();
      }
      named.context = static_cast<Context*>(reallocate(nullptr, sizeof(Context)));
      if (named.context == nullptr) return nullptr;
      *named.context = Context();
      contexts_.add(named.context);
    }
    names_.add(named);
    return named.context;
  }

  const Queries* queries_for(bool is_checked) const {
    for (const SourceFile* file : files_) {
      if (file->is_checked == is_checked) return &file->queries;
    }
    return nullptr;
  }

  void print_report(const Context& context) const {
    const Queries* const queries = queries_for(true);
    const Address heap = context.heaps[1].memory();
    if (queries != nullptr && heap != 0) queries->print_report(heap);
  }

  void end() {
    // A child of `fork` has none of the heaps.
    if (process_ != process_id()) return;
    if (const Context* const context = known()) print_report(*context);
    for (const Context* context : contexts_) {
      for (const Heap& heap : context->heaps) heap.print_refusals();
    }
  }

  Mutex mutex_;
  List<SourceFile*> files_;
  Size files_loaded_ = 0;
  List<Context*> contexts_;
  List<Named> names_;
  int process_ = 0;
};

}  // namespace warpheap_detail
