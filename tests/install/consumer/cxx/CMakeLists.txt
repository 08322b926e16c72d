enable_language(CXX)
add_program(global_new global_new.cpp BDWgc::gccpp)
add_program(runtime runtime.cpp Stillpoint::stillpoint)
