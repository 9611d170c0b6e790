#include <Python.h>

#include <charconv>
#include <filesystem>
#include <format>
#include <functional>
#include <iostream>
#include <map>
#include <regex>
#include <sstream>

#include "shared.h"

namespace {

template <typename Expected>
bool Catches(const std::function<void()>& action) {
  try {
    action();
  } catch (const Expected&) {
    return true;
  } catch (...) {
  }
  return false;
}

struct Grouping : std::numpunct<char> {
  std::string do_grouping() const override { return "\3"; }
};

const std::map<std::string, std::function<bool()>> kChecks = {
    {"own exception", [] { return Catches<Custom>([] { Throw(0); }); }},
    {"library exception", [] { return Catches<std::out_of_range>([] { Throw(1); }); }},
    {"filesystem_error",
     [] { return Catches<std::filesystem::filesystem_error>([] { Throw(2); }); }},
    {"ios::failure", [] { return Catches<std::ios::failure>([] { Throw(3); }); }},
    {"rethrow",
     [] {
       return Catches<Custom>([] {
         try {
           Throw(0);
         } catch (...) {
           Rethrow();
         }
       });
     }},
    {"exception_ptr", [] { return Catches<Custom>([] { std::rethrow_exception(Capture()); }); }},
    {"uncaught_exceptions",
     [] {
       int seen = 0;
       struct Probe {
         int& seen;
         ~Probe() { seen = Uncaught(); }
       };
       return Catches<Custom>([&] {
                Probe probe{seen};
                Throw(0);
              }) &&
              seen == 1;
     }},
    {"terminate handler",
     [] {
       const auto old = std::set_terminate(+[] { _exit(1); });
       const auto seen = TerminateHandler();
       return std::set_terminate(old) == seen;
     }},
    {"strings", [] { return Append("").size() == 40 && Append("ab").starts_with("abx"); }},
    {"string streams",
     [] {
       std::stringstream stream;
       Print(stream);
       return stream.str() == "1.5 1234567";
     }},
    {"cout",
     [] {
       std::ostringstream stream;
       auto* old = std::cout.rdbuf(stream.rdbuf());
       PrintToCout();
       std::cout.rdbuf(old);
       return stream.str() == "out";
     }},
    {"locale",
     [] {
       const auto old = std::locale::global(std::locale(std::locale::classic(), new Grouping));
       std::ostringstream stream;
       stream.imbue(GlobalLocale());
       Print(stream);
       std::locale::global(old);
       return stream.str() == "1.5 1,234,567";
     }},
    {"error codes",
     [] {
       return NotFound() == std::errc::no_such_file_or_directory &&
              NotFound().category() == std::generic_category() && !NotFound().message().empty();
     }},
    {"threads",
     [] {
       std::promise<int> promise;
       auto future = promise.get_future();
       std::thread thread = Fulfil(promise);
       const int value = future.get();
       thread.join();
       return value == 7;
     }},
    {"exceptions across threads",
     [] { return Catches<Custom>([] { std::async(std::launch::async, Throw, 0).get(); }); }},
    {"call_once",
     [] {
       std::once_flag flag;
       int count = 0;
       Once(flag, count);
       Once(flag, count);
       return count == 1;
     }},
    {"pmr", [] { return DefaultResource() == std::pmr::get_default_resource(); }},
    {"regex", [] { return std::regex_match("ab12", std::regex("[a-z]+\\d+")); }},
    {"format", [] { return std::format("{:.2f} {}", 0.125, 3) == "0.12 3"; }},
};

PyObject* Failed(PyObject*, PyObject*) {
  std::string names;
  for (const auto& [name, check] : kChecks) {
    if (!check()) names += name + ";";
  }
  return PyUnicode_FromString(names.c_str());
}

PyMethodDef methods[] = {{"failed", Failed, METH_NOARGS, ""}, {}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "checks", "", 0, methods};

}  // namespace

PyMODINIT_FUNC PyInit_checks() { return PyModuleDef_Init(&definition); }
