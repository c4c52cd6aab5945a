-- Drives wrk through a rotation of requests, and counts them in a shared file
-- so that the benchmark can measure a window of steady load.
-- Arguments: the counter's file, a file of requests that each end with a NUL,
-- the mark in them, and the number of copies. The mark is replaced by the count
-- or, if there are copies, by one of them; the request is then a random one too.

local ffi = require("ffi")
ffi.cdef [[
int open(const char *path, int flags);
void *mmap(void *addr, size_t length, int prot, int flags, int fd, long offset);
]]
local O_RDWR, PROT_READ_WRITE, MAP_SHARED = 2, 3, 1

local counter, copies
local heads, tails = {}, {}

function init(args)
  counter = ffi.cast("int64_t *", ffi.C.mmap(nil, 8, PROT_READ_WRITE, MAP_SHARED, ffi.C.open(args[1], O_RDWR), 0))
  copies = tonumber(args[4])
  math.randomseed(tonumber(counter[0]))
  for text in assert(io.open(args[2], "rb")):read("*a"):gmatch("%Z+") do
    local i = #heads + 1
    local first, last = text:find(args[3], 1, true)
    heads[i] = first and text:sub(1, first - 1) or text
    tails[i] = first and text:sub(last + 1) or false
  end
end

function request()
  local n = tonumber(counter[0])
  counter[0] = n + 1
  local i = n % #heads + 1
  if copies > 0 then
    i, n = math.random(#heads), math.random(copies) - 1
  end
  return tails[i] and heads[i] .. n .. tails[i] or heads[i]
end

function done(summary)
  local e = summary.errors
  print("failed: " .. e.connect + e.read + e.write + e.status) -- Not timeouts, which a long pause causes.
end
