-- Sends the requests of a file in turn: each line is a path to get, or a path and a body to post.
-- They are formatted before the clock starts, and responses are not handed to Lua, so that wrk
-- costs as little as it can.

local requests, count, position = {}, 0, 0

function init(arguments)
  for line in io.lines(arguments[1]) do
    count = count + 1
    local path, body = line:match("^(%S+) (.+)")
    requests[count] = body and wrk.format("POST", path, {}, body) or wrk.format("GET", line)
  end
end

function request()
  position = position % count + 1
  return requests[position]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    "summary %d %d %d %d %d %d %d",
    summary.requests, summary.bytes, summary.duration,
    errors.status, errors.connect + errors.read + errors.write + errors.timeout,
    latency:percentile(50), latency:percentile(99)
  ))
end
