// Built for the baseline, so it can be imported on any CPU to choose the build of the kernels.
#include <Python.h>

namespace {

PyObject* supports_x86_64_v3(PyObject*, PyObject*) {
#if defined(__x86_64__) && defined(__GNUC__)
  return PyBool_FromLong(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"));
#else
  Py_RETURN_FALSE;
#endif
}

PyMethodDef methods[] = {{"supports_x86_64_v3", supports_x86_64_v3, METH_NOARGS, nullptr}, {}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_cpu_probe", nullptr, 0, methods, {}, {}, {}, {}};

}  // namespace

PyMODINIT_FUNC PyInit__cpu_probe() { return PyModule_Create(&definition); }
