# A versioned key-value store: a path-copying treap with retained snapshots,
# next to a trie that is updated in place (old objects point at new ones).
require "./scale"

class Rng
  def initialize(@s : UInt64); end

  def below(n : Int32) : Int32
    @s = @s &* 6364136223846793005_u64 &+ 1442695040888963407_u64
    ((@s >> 33) % n).to_i32
  end
end

class Node
  getter key : Int32
  getter rank : Int32
  getter value : String
  getter left : Node?
  getter right : Node?

  def initialize(@key, @rank, @value, @left, @right); end

  def relink(left : Node?, right : Node?)
    Node.new(@key, @rank, @value, left, right)
  end
end

def put(t : Node?, key, rank, value) : Node
  return Node.new(key, rank, value, nil, nil) unless t
  if key < t.key
    c = put(t.left, key, rank, value)
    c.rank > t.rank ? c.relink(c.left, t.relink(c.right, t.right)) : t.relink(c, t.right)
  elsif key > t.key
    c = put(t.right, key, rank, value)
    c.rank > t.rank ? c.relink(t.relink(t.left, c.left), c.right) : t.relink(t.left, c)
  else
    Node.new(key, t.rank, value, t.left, t.right)
  end
end

def merge(a : Node?, b : Node?) : Node?
  return b unless a
  return a unless b
  a.rank > b.rank ? a.relink(a.left, merge(a.right, b)) : b.relink(merge(a, b.left), b.right)
end

def drop(t : Node?, key) : Node?
  return nil unless t
  return merge(t.left, t.right) if key == t.key
  key < t.key ? t.relink(drop(t.left, key), t.right) : t.relink(t.left, drop(t.right, key))
end

def digest(t : Node?, sum : UInt64) : UInt64
  return sum unless t
  sum = digest(t.left, sum) &* 1000003 &+ t.key &+ t.value.to_unsafe[t.value.bytesize - 1]
  digest(t.right, sum)
end

class Trie
  getter kids = StaticArray(Trie?, 8).new(nil)
  property latest : String?

  def store(key : Int32, value : String)
    return @latest = value if key == 0
    (@kids[key & 7] ||= Trie.new).store(key >> 3, value)
  end

  def weight : Int64
    @kids.sum((@latest.try(&.bytesize) || 0).to_i64) { |k| k ? k.weight : 0_i64 }
  end
end

rng = Rng.new(2)
root : Node? = nil
trie = Trie.new
snapshots = Deque(Node?).new
sum = 0_u64
keys = scaled(200_000)
snapshot_interval = scaled(50_000)
scaled(400_000).times do |step|
  key = rng.below(keys)
  if rng.below(5) == 0
    root = drop(root, key)
  else
    value = "v#{step}"
    root = put(root, key, rng.below(1 << 30), value)
    trie.store(key, value)
  end
  next unless step % snapshot_interval == 0
  snapshots << root
  sum = digest(snapshots.shift, sum) if snapshots.size > 4
end
puts "trie #{trie.weight} checksum #{digest(root, sum)}"
