# An order service: batches of orders are serialised to JSON, parsed back
# both as JSON::Any and as typed objects, and folded into string-keyed
# reports. A window of recent batches stays live.
require "json"
require "./scale"

class Rng
  def initialize(@s : UInt64); end

  def below(n : Int32) : Int32
    @s = @s &* 6364136223846793005_u64 &+ 1442695040888963407_u64
    ((@s >> 33) % n).to_i32
  end
end

class Line
  include JSON::Serializable
  getter sku : String
  getter count : Int32
  getter cents : Int32

  def initialize(@sku, @count, @cents); end
end

class Order
  include JSON::Serializable
  getter id : Int32
  getter customer : String
  getter tags : Array(String)
  getter address : Hash(String, String)
  getter lines : Array(Line)

  def initialize(@id, @customer, @tags, @address, @lines); end
end

SYLLABLES = %w(ka lo mi ren tu vas or ney shi bel dra po)

def word(rng, n)
  String.build { |s| n.times { s << SYLLABLES[rng.below(SYLLABLES.size)] } }
end

def order(rng, id)
  Order.new(id, "#{word(rng, 2).capitalize} #{word(rng, 2).capitalize}",
    Array.new(rng.below(4)) { word(rng, 2) },
    {"city" => word(rng, 3), "zip" => rng.below(99999).to_s.rjust(5, '0')},
    Array.new(1 + rng.below(5)) { Line.new("SKU-#{rng.below(20000)}", 1 + rng.below(9), rng.below(10000)) })
end

def mix(sum : UInt64, text : String)
  text.each_byte { |b| sum = sum &* 31 &+ b }
  sum
end

rng = Rng.new(1)
window = Deque(JSON::Any).new
revenue = Hash(String, Int64).new(0_i64)
by_city = Hash(String, Array(String)).new { |h, k| h[k] = [] of String }
sum = 0_u64
scaled(400).times do |batch|
  text = Array.new(200) { |i| order(rng, batch * 200 + i) }.to_json
  window << JSON.parse(text)
  if window.size > scaled(80)
    window.shift.as_a.each { |o| sum = mix(sum, o["customer"].as_s.split(' ').reverse.join(", ")) }
  end
  Array(Order).from_json(text).each do |o|
    o.lines.each { |l| revenue[l.sku.downcase] += l.count * l.cents }
    by_city[o.address["city"]] << "#{o.id}:#{o.tags.join('+')}"
  end
end
revenue.to_a.sort.each { |sku, cents| sum = mix(sum, "#{sku}=#{cents}") }
by_city.keys.sort.each { |city| sum = mix(sum, by_city[city].join(';')) }
puts "skus #{revenue.size} cities #{by_city.size} checksum #{sum}"
