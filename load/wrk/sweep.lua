-- Reads each of a range of keys once, in a scattered order, and then starts over. Run it on one
-- thread. ../README.md lists the variables.

local ffi = require("ffi")
ffi.cdef("int getpid(void); int kill(int, int);")
local SIGINT = 2
-- A prime, so that its multiples visit every key of any range that it does not divide.
local STRIDE = 15485863

local function setting(name, default)
  local text = os.getenv(name)
  return text and assert(tonumber(text), name .. " must be a number") or default
end

local prefix = "/v1/" .. (os.getenv("RESOURCE") or "items") .. "/"
local first_key, keys = setting("FIRST_KEY", 1), setting("KEYS", 10000)
local expected, requests = setting("STATUS", 200), setting("REQUESTS", 0)
local pause = setting("PAUSE_MS", 0)
local offset, answers, threads, head = 0, 0, {}, nil
-- Global, since done() reads it from another Lua state.
unexpected = 0

function setup(thread)
  table.insert(threads, thread)
end

function init()
  head = " HTTP/1.1\r\nHost: " .. wrk.headers["Host"] .. "\r\n\r\n"
end

function request()
  offset = (offset + STRIDE) % keys
  return "GET " .. prefix .. string.format("%d", first_key + offset) .. head
end

if pause > 0 then
  function delay()
    return pause
  end
end

function response(status)
  answers = answers + 1
  if status ~= expected then
    unexpected = unexpected + 1
  end
  if answers == requests then
    wrk.thread:stop()
    -- Or wrk would sleep out its duration.
    ffi.C.kill(ffi.C.getpid(), SIGINT)
  end
end

function done(summary)
  local errors = summary.errors
  for _, thread in ipairs(threads) do
    unexpected = unexpected + thread:get("unexpected")
  end
  print(string.format(
    "summary %d answers, %d other statuses, %d socket errors, %.3f seconds",
    summary.requests, unexpected, errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration / 1e6
  ))
end
