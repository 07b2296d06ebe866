// Lets tests written in Python call the C++ SDK. tests/support/cpp_client.py is the other end.
//
// The one argument is a JSON object of the client's options. Each line of standard input is a JSON
// command, which runs on a thread of its own. Its answer is one line with the same "tag".

#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <future>
#include <iostream>
#include <list>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "linalgd/client.h"
#include "nlohmann/json.hpp"

namespace linalgd::test {
namespace {

using Json = nlohmann::json;

std::string Text(const Json& object, const char* key) { return object.at(key).get<std::string>(); }

Tensor DecodeTensor(const Json& tensor) {
  const std::string hex = Text(tensor, "hex");
  std::vector<uint8_t> bytes(hex.size() / 2);
  for (size_t i = 0; i < bytes.size(); ++i)
    std::from_chars(hex.data() + 2 * i, hex.data() + 2 * i + 2, bytes[i], 16);
  const DType dtype = ParseDType(Text(tensor, "dtype")).value();
  return TensorView(bytes.data(), dtype, tensor.at("shape").get<Shape>()).Copy();
}

Json EncodeTensor(const Tensor& tensor) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const char byte : tensor.bytes.chars()) {
    hex.push_back(kDigits[static_cast<uint8_t>(byte) / 16]);
    hex.push_back(kDigits[static_cast<uint8_t>(byte) % 16]);
  }
  Json encoded;
  encoded["dtype"] = std::string(Name(tensor.spec.dtype));
  encoded["shape"] = tensor.spec.shape;
  encoded["hex"] = hex;
  return encoded;
}

Json EncodeError(const Error& error) {
  Json encoded;
  encoded["code"] = std::string(Name(error.code()));
  encoded["reason"] = std::string(Name(error.reason));
  encoded["message"] = error.message;
  encoded["missing"] = error.missing;
  if (error.step) encoded["step"] = *error.step;
  if (error.index) encoded["index"] = *error.index;
  return encoded;
}

Attributes DecodeAttributes(const Json& object) {
  Attributes attributes;
  for (auto entry = object.begin(); entry != object.end(); ++entry) {
    if (entry->is_boolean()) {
      attributes.emplace(entry.key(), entry->get<bool>());
    } else if (entry->is_string()) {
      attributes.emplace(entry.key(), entry->get<std::string>());
    } else if (entry->is_array()) {
      attributes.emplace(entry.key(), entry->get<std::vector<int64_t>>());
    } else {
      attributes.emplace(entry.key(), entry->get<int64_t>());
    }
  }
  return attributes;
}

ClientOptions DecodeOptions(const Json& object) {
  ClientOptions options;
  options.timeout = Seconds(object.at("timeout").get<double>());
  if (object.contains("ca")) options.ca = Text(object, "ca");
  if (object.contains("cert")) options.cert = Text(object, "cert");
  if (object.contains("key")) options.key = Text(object, "key");
  return options;
}

class Driver {
 public:
  explicit Driver(const Json& options)
      : client_(Text(options, "address"), DecodeOptions(options)) {}

  void Answer(const Json& command) {
    Json answer;
    answer["tag"] = command.at("tag");
    try {
      Json value = Perform(command);
      answer["value"] = std::move(value);
    } catch (const Error& error) {
      answer["error"] = EncodeError(error);
    } catch (const std::exception& fault) {
      answer["fault"] = std::string(fault.what());
    }
    const std::lock_guard lock(mutex_);
    std::cout << answer.dump() << '\n' << std::flush;
  }

 private:
  Json Perform(const Json& command) {
    const std::string name = Text(command, "command");
    CallOptions call;
    if (command.contains("timeout")) call.timeout = Seconds(command.at("timeout").get<double>());

    Json value;
    if (name == "run") {
      value = Run(command, call);
    } else if (name == "put") {
      Remember(command, client_.Put(ToOperand(command.at("value"), {}), call));
    } else if (name == "get") {
      value = EncodeTensor(client_.Get(ToHandle(command), call));
    } else if (name == "delete") {
      client_.Delete(ToHandle(command), call);
    } else if (name == "id") {
      value = ToHandle(command).id();
    } else if (name == "list") {
      value = Json::array();
      for (const ResidentInfo& tensor : client_.List(call)) value.push_back(tensor.id);
    } else if (name == "info") {
      value = client_.Info(call).instance_id;
    } else {
      throw std::invalid_argument("there is no command " + name);
    }
    return value;
  }

  Json Run(const Json& command, const CallOptions& call) {
    JobBuilder job;
    std::vector<Symbol> outputs;  // The first output of each step.
    for (const Json& step : command.at("steps")) {
      std::vector<Operand> inputs;
      for (const Json& input : step.at("inputs")) inputs.push_back(ToOperand(input, outputs));
      const std::vector<Symbol> symbols =
          job.Call(Text(step, "op"), std::move(inputs), DecodeAttributes(step.at("attributes")),
                   step.at("outputs").get<int>());
      outputs.push_back(symbols.at(0));
    }
    for (const Json& keep : command.at("keeps"))
      Remember(keep, job.Keep(ToOperand(keep.at("value"), outputs)));
    for (const Json& value : command.at("returns")) job.Return(ToOperand(value, outputs));

    const Result result = client_.Run(job, call);
    Json tensors = Json::array();
    for (const Tensor& tensor : result.tensors) tensors.push_back(EncodeTensor(tensor));
    return tensors;
  }

  Operand ToOperand(const Json& operand, const std::vector<Symbol>& outputs) {
    if (operand.contains("hex")) return DecodeTensor(operand);
    if (!operand.contains("step")) return ToHandle(operand);
    Symbol symbol = outputs.at(operand.at("step").get<size_t>());
    symbol.output = operand.at("output").get<int>();
    return symbol;
  }

  Handle ToHandle(const Json& object) {
    if (object.contains("id")) return Handle::FromId(Text(object, "id"));
    if (object.contains("preloaded")) return Handle::Preloaded(Text(object, "preloaded"));
    const std::lock_guard lock(mutex_);
    return handles_.at(object.at("handle").get<int>());
  }

  void Remember(const Json& object, const Handle& handle) {
    const std::lock_guard lock(mutex_);
    handles_.insert_or_assign(object.at("handle").get<int>(), handle);
  }

  Client client_;
  std::mutex mutex_;               // For `handles_` and standard output.
  std::map<int, Handle> handles_;  // By the numbers that the commands gave them.
};

void Serve(const Json& options) {
  Driver driver(options);
  std::list<std::future<void>> running;  // Its destructor waits for them.
  for (std::string line; std::getline(std::cin, line);) {
    running.remove_if([](const std::future<void>& command) {
      return command.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    running.push_back(
        std::async(std::launch::async, [&driver, line] { driver.Answer(Json::parse(line)); }));
  }
}

}  // namespace
}  // namespace linalgd::test

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: sdk_driver OPTIONS_AS_JSON");
  std::ios::sync_with_stdio(false);
  std::cin.tie(nullptr);  // Or each read would flush standard output, without its lock.
  linalgd::test::Serve(nlohmann::json::parse(std::string(argv[1])));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "sdk_driver: " << error.what() << "\n";
  return 1;
}
