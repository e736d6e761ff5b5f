-- Ends wrk's report with: requests a second, p99 in milliseconds, failed requests, seconds.
function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000, failed, summary.duration / 1e6)
end
