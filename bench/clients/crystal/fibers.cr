# A request server in miniature: waves of client fibers talk to a pool of
# worker fibers over channels. Each client's history is reachable only from
# its own suspended stack. Also built with -Dpreview_mt.
require "./scale"

record Request, text : String, reply : Channel(Hash(String, Int32))

def next_seed(s : UInt64)
  s &* 6364136223846793005_u64 &+ 1442695040888963407_u64
end

def client(id : Int32, requests : Channel(Request)) : UInt64
  seed = id.to_u64 + 1
  reply = Channel(Hash(String, Int32)).new(1)
  history = [] of Hash(String, Int32)
  40.times do
    pairs = Array.new(8) do
      seed = next_seed(seed)
      "field#{(seed >> 40) % 12}=#{(seed >> 20) % 1000}"
    end
    requests.send Request.new(pairs.join('&'), reply)
    history << reply.receive
  end
  history.reduce(0_u64) do |sum, fields|
    fields.reduce(sum) { |s, (name, n)| s &* 31 &+ name.to_unsafe[name.bytesize - 1] &+ n }
  end
end

requests = Channel(Request).new(64)
16.times do
  spawn do
    while request = requests.receive?
      fields = Hash(String, Int32).new(0)
      request.text.split('&').each do |pair|
        name, _, number = pair.partition('=')
        fields[name.upcase] += number.to_i
      end
      request.reply.send fields
    end
  end
end

results = Channel(UInt64).new
total = 0_u64
6.times do |wave|
  scaled(1000).times { |i| spawn { results.send client(wave * 1000 + i, requests) } }
  scaled(1000).times { total &+= results.receive }
end
requests.close
puts "checksum #{total}"
