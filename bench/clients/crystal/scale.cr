PERCENT = ENV.fetch("WORKLOAD_PERCENT", "100").to_i

def scaled(n : Int32) : Int32
  Math.max(1, n * PERCENT // 100)
end
