# An extension forgets Py_DECREF on a list. The collector still points to it, so no scan finds it lost.
# run 1 => unclear first=ext.c:3 says=Py_DECREF
# run 0 => passes clear
cat > ext.c <<'C'
#include <Python.h>
static PyObject *work(PyObject *self, PyObject *unused) {
    PyObject *list = PyList_New(10000);
    if (!FORGETS) Py_DECREF(list);
    Py_RETURN_NONE;
}
static PyMethodDef methods[] = {{"work", work, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "ext", NULL, -1, methods};
PyMODINIT_FUNC PyInit_ext(void) { return PyModule_Create(&module); }
C
include=$("$PYTHON" -c 'import sysconfig; print(sysconfig.get_path("include"))')
cc -g -DFORGETS="$1" -shared -fPIC -I"$include" ext.c -o ext.so
printf 'import ext\nfor _ in range(300):\n    ext.work()\n' > job.py
exec "$CULEAK" -o capture.db --error-exitcode=99 "$PYTHON" job.py
