#include <Python.h>

#include "answer.h"

static PyObject* answer(PyObject* self, PyObject* unused) { return PyLong_FromLong(ANSWER); }
static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "stored", NULL, 0, methods};
PyMODINIT_FUNC PyInit_stored(void) { return PyModuleDef_Init(&module); }
