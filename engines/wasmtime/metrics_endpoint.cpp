#include "metrics_endpoint.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <thread>
#include <vector>

#include "clock.h"
#include "wherry/error.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxScrapers = 8;
constexpr std::size_t kMaxHead = 16 << 10;
constexpr Duration kScrapeTimeout = 30s;

std::string head_of_response(const std::string& status, std::size_t body_size) {
  return "HTTP/1.1 " + status +
         "\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: " + std::to_string(body_size) +
         "\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n";
}

bool must_wait(ssize_t result) { return result < 0 && (errno == EAGAIN || errno == EINTR); }

// One connection, which gets one response.
class Scraper {
 public:
  explicit Scraper(Fd socket) : socket_(std::move(socket)) {}

  pollfd awaited() const { return {socket_.get(), static_cast<short>(response_.empty() ? POLLIN : POLLOUT), 0}; }
  bool is_over() const { return !socket_ || steady_time() > deadline_; }

  void advance(const RenderMetrics& render) {
    if (!(response_.empty() ? receive(render) : send())) socket_.reset();
  }

 private:
  // These say whether the connection goes on.
  bool receive(const RenderMetrics& render) {
    std::array<char, 4096> buffer{};
    const ssize_t size = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (size <= 0) return must_wait(size);
    head_.append(buffer.data(), static_cast<std::size_t>(size));
    if (head_.find("\r\n\r\n") == std::string::npos) return head_.size() < kMaxHead;
    response_ = answer_scrape(head_, render);
    return send();
  }

  bool send() {
    const std::string_view rest = std::string_view(response_).substr(sent_);
    const ssize_t size = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (size < 0) return must_wait(size);
    sent_ += static_cast<std::size_t>(size);
    return sent_ < response_.size();
  }

  Fd socket_;
  Time deadline_ = steady_time() + kScrapeTimeout;
  std::string head_;
  std::string response_;
  std::size_t sent_ = 0;
};

void accept_one(const Fd& listener, std::vector<Scraper>& scrapers) {
  Fd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) {
    // If descriptors have run out, the listener stays readable.
    std::this_thread::sleep_for(50ms);
    return;
  }
  if (scrapers.size() == kMaxScrapers) scrapers.erase(scrapers.begin());
  scrapers.emplace_back(std::move(socket));
}

[[noreturn]] void serve(const Fd& listener, const RenderMetrics& render) {
  constexpr int deadline_check_ms = 1000;
  std::vector<Scraper> scrapers;
  for (;;) {
    std::vector<pollfd> awaited{{listener.get(), POLLIN, 0}};
    for (const Scraper& scraper : scrapers) awaited.push_back(scraper.awaited());
    ::poll(awaited.data(), awaited.size(), scrapers.empty() ? -1 : deadline_check_ms);
    for (std::size_t i = 0; i < scrapers.size(); ++i) {
      if (awaited[i + 1].revents != 0) scrapers[i].advance(render);
    }
    std::erase_if(scrapers, [](const Scraper& scraper) { return scraper.is_over(); });
    if (awaited.front().revents != 0) accept_one(listener, scrapers);
  }
}

}  // namespace

std::string answer_scrape(std::string_view head, const RenderMetrics& render) {
  const bool has_body = head.starts_with("GET ");
  if (!has_body && !head.starts_with("HEAD ")) return head_of_response("405 Method Not Allowed", 0);
  const std::string_view target = head.substr(head.find(' ') + 1);
  if (target.substr(0, target.find_first_of(" ?")) != "/metrics") return head_of_response("404 Not Found", 0);
  const std::string body = render();
  return head_of_response("200 OK", body.size()) + (has_body ? body : "");
}

void serve_metrics(Fd listener, RenderMetrics render) {
  try {
    std::thread(serve, std::move(listener), std::move(render)).detach();
  } catch (const std::system_error& error) {
    throw Error(Code::ResourceExhausted,
                std::string("start the thread for metrics_address, which the pids limit must allow: ") + error.what());
  }
}

}  // namespace wherry
