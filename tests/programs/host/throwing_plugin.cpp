/* Linked with -static-libstdc++, this brings its own emergency exception pool. */
extern "C" int plugin_throw() {
    try {
        throw 1;
    } catch (int value) {
        return value;
    }
}
