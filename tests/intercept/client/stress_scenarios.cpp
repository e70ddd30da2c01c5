// Many threads, and long runs. The first argument is the number of rounds.
#include <atomic>
#include <latch>
#include <random>

#include "abuse/footprint.h"
#include "intercept/client/client.h"

namespace client {
namespace {

constexpr cl_uint kThreads = 12;

// One thread of the crowd. It shares a context, a queue, a program, an input and the parent of its
// buffer with others.
class Member {
 public:
  Member(const Client& client, cl_program program, cl_mem parent, cl_uint number)
      : client_(&client),
        random_(number),
        queue_(number % 3 == 0 ? client.queue : client.createQueue()),
        advance_(cl.CreateKernel(program, "advance", Checked())),
        add_(cl.CreateKernel(program, "add", Checked())),
        draw_(cl.CreateKernel(program, "drawTickets", Checked())),
        data_(client.track(pattern(number))) {
    if (number % 2 == 0) return;
    const cl_buffer_region region{number * kBytes, kBytes};
    data_.buffer = cl.CreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, Checked());
    write(pattern(number));
  }

  void step(const Tracked& input) {
    switch (random_() % 16) {
      case 0: return verify();
      case 1: return write(pattern(random_()));
      case 2: return add(input);
      case 3: return add(client_->track(pattern(random_())), /*release=*/true);
      case 4: return awaitCallback();
      case 5: return launchBehindUserEvent();
      case 6: return useOwnQueue();
      case 7: return drawTickets();
      case 8: return poll();
      case 9: return useOwnProgram();
      default: ok(cl.ReleaseEvent(advance(queue_, advance_)));
    }
  }

  void verify() const {
    Words seen(kCount);
    ok(cl.EnqueueReadBuffer(queue_, data_.buffer, CL_TRUE, 0, kBytes, seen.data(), 0, nullptr,
                            nullptr));
    require(seen == data_.expected, "the host's results");
  }

  size_t protectable = 0;

 private:
  cl_event advance(cl_command_queue queue, cl_kernel kernel, const Events& after = {}) {
    setArguments(kernel, data_.buffer);
    advanceOnHost(data_.expected);
    ++protectable;
    return enqueue(queue, kernel, after);
  }

  void write(Words words) {
    data_.expected = std::move(words);
    ok(cl.EnqueueWriteBuffer(queue_, data_.buffer, CL_TRUE, 0, kBytes, data_.expected.data(), 0,
                             nullptr, nullptr));
  }

  void add(const Tracked& input, bool release = false) {
    setArguments(add_, data_.buffer, data_.buffer, input.buffer);
    ok(cl.ReleaseEvent(enqueue(queue_, add_)));
    ++protectable;
    for (size_t item = 0; item < kCount; ++item) data_.expected[item] += input.expected[item];
    if (release) ok(cl.ReleaseMemObject(input.buffer));
  }

  void awaitCallback() {
    std::atomic<bool> called = false;
    cl_event done = advance(queue_, advance_);
    const auto note = [](cl_event, cl_int, void* flag) {
      *static_cast<std::atomic<bool>*>(flag) = true;
    };
    ok(cl.SetEventCallback(done, CL_COMPLETE, note, &called));
    ok(cl.ReleaseEvent(done));
    ok(cl.Flush(queue_));
    while (!called) usleep(100);
  }

  void launchBehindUserEvent() {
    // There is no checkpoint while one is open.
    if (std::getenv("CLIENT_NO_USER_EVENTS")) return;
    cl_event gate = cl.CreateUserEvent(client_->context, Checked());
    ok(cl.ReleaseEvent(advance(queue_, advance_, {gate})));
    ok(cl.SetUserEventStatus(gate, CL_COMPLETE));
    ok(cl.ReleaseEvent(gate));
  }

  void useOwnQueue() {
    ok(cl.Finish(queue_));
    cl_command_queue own = client_->createQueue();
    cl_event done = advance(own, advance_);
    ok(cl.ReleaseCommandQueue(own));
    ok(cl.WaitForEvents(1, &done));
    ok(cl.ReleaseEvent(done));
  }

  void drawTickets() {
    const Tracked counter = client_->track({0});
    setArguments(draw_, data_.buffer, counter.buffer);
    ok(cl.ReleaseEvent(enqueue(queue_, draw_)));
    ok(cl.ReleaseMemObject(counter.buffer));
    for (cl_uint& word : data_.expected) word += 5;
  }

  void poll() {
    cl_event done = advance(queue_, advance_);
    ok(cl.Flush(queue_));
    while (query<cl_int>(cl.GetEventInfo, done, CL_EVENT_COMMAND_EXECUTION_STATUS) > CL_COMPLETE)
      usleep(100);
    ok(cl.ReleaseEvent(done));
  }

  // Rarely, because a build is slow.
  void useOwnProgram() {
    if (random_() % 4 != 0) return;
    cl_program program = client_->build(kAdvanceSource);
    cl_kernel kernel = cl.CreateKernel(program, "advance", Checked());
    ok(cl.ReleaseProgram(program));
    ok(cl.ReleaseEvent(advance(queue_, kernel)));
    ok(cl.ReleaseKernel(kernel));
  }

  const Client* client_;
  std::minstd_rand random_;
  cl_command_queue queue_;
  cl_kernel advance_;
  cl_kernel add_;
  cl_kernel draw_;
  Tracked data_;
};

// Prints how many of its launches can be protected.
void crowd(Client& first) {
  Client second({});
  std::atomic<size_t> protectable = 0;
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (Client* client : {&first, &second}) {
    auto* program = query<cl_program>(cl.GetKernelInfo, client->kernel("add"), CL_KERNEL_PROGRAM);
    cl_mem parent = client->track(pattern(0, (kThreads + 1) * kCount)).buffer;
    const Tracked input = client->track();
    for (cl_uint count = client == &first ? kThreads - 3 : 3; count != 0; --count) {
      threads.emplace_back([&, client, program, parent, input, number = threads.size() + 1] {
        Member member(*client, program, parent, number);
        start.arrive_and_wait();
        for (size_t round = std::stoul(first.arguments.at(0)); round != 0; --round)
          member.step(input);
        member.verify();
        protectable += member.protectable;
      });
    }
  }
  threads.clear();
  say(std::to_string(protectable));
}

void requireFlat(const Client& client, const std::function<void(size_t)>& round,
                 size_t driversLeak = 0) {
  require(staysFlat(
              std::stoul(client.arguments.at(0)),
              [&](size_t rounds) {
                for (size_t number = 1; number <= rounds; ++number) round(number);
                ok(cl.Finish(client.queue));
              },
              driversLeak),
          "flat memory");
}

// It waits only twice, so nothing but Twofold limits what is in flight.
void endlessLaunches(Client& client) {
  Tracked data = client.track(pattern(1, kGroup));
  cl_kernel kernel = client.kernel("advance");
  setArguments(kernel, data.buffer);
  requireFlat(client, [&](size_t) {
    cl_event done = nullptr;
    ok(cl.EnqueueNDRangeKernel(client.queue, kernel, 1, nullptr, &kGroup, &kGroup, 0, nullptr,
                               &done));
    ok(cl.ReleaseEvent(done));
    advanceOnHost(data.expected, 0, kGroup);
  });
  client.verify(data);
}

void launchOnFreshBuffer(const Client& client, cl_command_queue queue, cl_kernel kernel,
                         bool verify) {
  Tracked data = client.track();
  setArguments(kernel, data.buffer);
  ok(cl.ReleaseEvent(enqueue(queue, kernel)));
  advanceOnHost(data.expected);
  if (verify) ok(cl.Finish(queue));
  if (verify) client.verify(data);
  ok(cl.ReleaseMemObject(data.buffer));
}

void freshBuffers(Client& client) {
  cl_kernel kernel = client.kernel("advance");
  requireFlat(client, [&](size_t number) {
    launchOnFreshBuffer(client, client.queue, kernel, number % 100 == 0);
  });
}

// From a binary, which PoCL builds much faster than a source.
void freshPrograms(Client& client) {
  cl_program built = client.build(kAdvanceSource);
  const auto size = query<size_t>(cl.GetProgramInfo, built, CL_PROGRAM_BINARY_SIZES);
  std::vector<unsigned char> binary(size);
  const unsigned char* bytes = binary.data();
  ok(cl.GetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof bytes, static_cast<void*>(&bytes),
                       nullptr));
  // PoCL 3.1 loses up to 120 bytes for each program, and Twofold builds a second one.
  constexpr size_t kDriversLeak = 2 * size_t{128};
  // PoCL's tables grow with the most programs that were ever alive at once, which depends on
  // timing. The first ones are released together, so that this peak comes before the baseline.
  size_t releasedTogether = 20;
  std::vector<cl_kernel> held;
  requireFlat(
      client,
      [&](size_t number) {
        cl_program program = cl.CreateProgramWithBinary(client.context, 1, &client.device, &size,
                                                        &bytes, nullptr, Checked());
        ok(cl.BuildProgram(program, 1, &client.device, "", nullptr, nullptr));
        cl_kernel kernel = cl.CreateKernel(program, "advance", Checked());
        cl_command_queue queue = client.createQueue();
        launchOnFreshBuffer(client, queue, kernel, number % 10 == 0);
        ok(cl.ReleaseProgram(program));
        ok(cl.ReleaseCommandQueue(queue));
        held.push_back(kernel);
        if (held.size() < releasedTogether) return;
        for (cl_kernel each : held) ok(cl.ReleaseKernel(each));
        held.clear();
        releasedTogether = 1;
      },
      kDriversLeak);
}

}  // namespace

Scenarios stressScenarios() {
  return {{"Crowd", crowd},
          {"EndlessLaunches", endlessLaunches},
          {"FreshBuffers", freshBuffers},
          {"FreshPrograms", freshPrograms}};
}

}  // namespace client
