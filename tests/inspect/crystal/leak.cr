# A server that means to forget each session, and does not. Another leak sits in a parked fiber.
class Session
  @history = StaticArray(Int64, 100).new(0)
end

module Server
  @@sessions = {} of Int32 => Session

  @[NoInline]
  def self.serve(id)
    @@sessions[id] = Session.new
    (1..20).map(&.to_s).join
  end
end

spawn do
  backlog = Array.new(1000) { Bytes.new(4000) }
  sleep
  puts backlog.size
end
Fiber.yield

20_000.times { |id| Server.serve(id) }
