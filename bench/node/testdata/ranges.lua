-- Random unaligned ranges. The arguments are the files, their size, a range's length and a seed.
local files, size, length

function init(args)
  files, size, length = tonumber(args[1]), tonumber(args[2]), tonumber(args[3])
  math.randomseed(tonumber(args[4]))
end

function request()
  local first = math.random(0, size - length)
  return string.format("GET /lake/%d/f HTTP/1.1\r\nHost: bench\r\nRange: bytes=%d-%d\r\n\r\n",
    math.random(0, files - 1), first, first + length - 1)
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format("figures %d %d %d %d %d\n", summary.requests, summary.bytes, summary.duration,
    latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
