#include <filesystem>
#include <fstream>
#include <iostream>
#include <vector>

#include "shared.h"

void Throw(int kind) {
  if (kind == 0) throw Custom("custom");
  if (kind == 1) (void)std::vector<int>().at(1);
  if (kind == 2) (void)std::filesystem::file_size("/missing");
  if (kind == 3) std::ifstream("/missing").exceptions(std::ios::failbit);
}

void Rethrow() { throw; }
std::exception_ptr Capture() { return std::make_exception_ptr(Custom("captured")); }
int Uncaught() { return std::uncaught_exceptions(); }
std::string Append(std::string text) { return text + std::string(40, 'x'); }
void Print(std::ostream& stream) { stream << 1.5 << ' ' << 1234567; }
void PrintToCout() { std::cout << "out"; }
std::error_code NotFound() { return std::make_error_code(std::errc::no_such_file_or_directory); }

std::thread Fulfil(std::promise<int>& promise) {
  return std::thread([&promise] { promise.set_value(7); });
}

void Once(std::once_flag& flag, int& count) {
  std::call_once(flag, [&] { ++count; });
}

std::pmr::memory_resource* DefaultResource() { return std::pmr::get_default_resource(); }
std::locale GlobalLocale() { return std::locale(); }
std::terminate_handler TerminateHandler() { return std::get_terminate(); }
