// jemalloc reads this as it starts. It gives back within a second what a large submission or listing needed, also when
// the daemon is then idle.
extern "C" {
const char* malloc_conf = "background_thread:true,max_background_threads:1,dirty_decay_ms:1000";
}
