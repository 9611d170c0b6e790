#include <pybind11/numpy.h>

#include "kernels.h"

namespace py = pybind11;
using Array = py::array_t<float, py::array::c_style>;

PYBIND11_MODULE(_core, module, py::mod_gil_not_used()) {
  module.def("matmul", [](const Array& a, const Array& b) {
    if (a.ndim() != 2 || b.ndim() != 2 || a.shape(1) != b.shape(0)) {
      throw py::value_error("matmul needs shapes (m, k) and (k, n)");
    }
    Array out({a.shape(0), b.shape(1)});
    tfk::Matmul(a.data(), b.data(), out.mutable_data(), a.shape(0), a.shape(1), b.shape(1));
    return out;
  });
  module.def("softmax", [](const Array& x) {
    if (x.ndim() == 0) throw py::value_error("softmax needs at least one axis");
    Array out(std::vector<py::ssize_t>(x.shape(), x.shape() + x.ndim()));
    const size_t width = x.shape(x.ndim() - 1);
    if (width > 0) tfk::Softmax(x.data(), out.mutable_data(), x.size() / width, width);
    return out;
  });
}
