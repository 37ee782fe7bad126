-- The wrappers that are simplest in Lua. This runs once, before the globals become read-only.
local stock_pcall, type = pcall, type

local function with_plain_error(ok, ...)
  if not ok and type((...)) == 'table' and type((...).err) == 'string' then
    return false, (...).err
  end
  return ok, ...
end

-- Scripts expect pcall to catch a failed command as a string.
function pcall(...)
  return with_plain_error(stock_pcall(...))
end

local function handled(handler, ok, ...)
  if ok then
    return true, ...
  end
  local _, result = stock_pcall(handler, (...))
  return false, result
end

-- The stock xpcall runs its handler where the error arose. Inside the hook, nothing could stop it.
function xpcall(body, handler)
  return handled(handler, stock_pcall(body))
end

local function ascending(a, b)
  return a < b
end

-- For table.sort: the same order, decided by Lua instructions.
return function(less)
  return less and function(a, b) return less(a, b) end or ascending
end
