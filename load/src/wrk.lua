-- Requests the paths of a file in turn. They are formatted before the clock starts, and responses
-- are not handed to Lua, so that wrk costs as little as it can.

local requests, count, position = {}, 0, 0

function init(arguments)
  for path in io.lines(arguments[1]) do
    count = count + 1
    requests[count] = wrk.format("GET", path)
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
