# CMake configures a small project, or builds it.
# needs: cmake make
# run configure => passes clear entries=5
# run build => passes clear entries=5
set -e
echo 'int twice(int x) { return 2 * x; }' > twice.c
echo 'int twice(int); int main(void) { return twice(0); }' > main.c
cat > CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.13)
project(small C)
add_library(twice SHARED twice.c)
add_executable(app main.c)
target_link_libraries(app twice)
CMAKE
[ "$1" = build ] || exec "$CULEAK" -o capture.db --error-exitcode=99 cmake -S . -B build
cmake -S . -B build
exec "$CULEAK" -o capture.db --error-exitcode=99 cmake --build build
