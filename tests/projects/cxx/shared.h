// What passes between two shared objects that were linked apart.
#pragma once
#include <condition_variable>
#include <exception>
#include <future>
#include <locale>
#include <memory>
#include <memory_resource>
#include <ostream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>

struct Custom : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void Throw(int kind);
void Rethrow();
std::exception_ptr Capture();
int Uncaught();
std::string Append(std::string text);
void Print(std::ostream& stream);
void PrintToCout();
std::error_code NotFound();
std::thread Fulfil(std::promise<int>& promise);
void Once(std::once_flag& flag, int& count);
std::pmr::memory_resource* DefaultResource();
std::locale GlobalLocale();
std::terminate_handler TerminateHandler();
