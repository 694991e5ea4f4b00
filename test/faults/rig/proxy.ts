import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'
import { onCleanup } from '../../support/cleanup.ts'

type Direction = 'toBroker' | 'fromBroker'

/** A TCP proxy in front of a broker on loopback, through which a test breaks one process's link. */
export async function startProxy(brokerPort: number) {
  const sockets = new Set<Socket>()
  let state: 'open' | 'cut' | 'silent' = 'open'
  let trap: { direction: Direction; text: string; sprung: () => void } | undefined

  function track(socket: Socket) {
    sockets.add(socket)
    return socket
      .setNoDelay()
      .on('error', () => {})
      .on('close', () => sockets.delete(socket))
  }

  function forward(from: Socket, to: Socket, direction: Direction) {
    from.on('close', () => state === 'silent' || to.destroy())
    from.on('data', (chunk) => {
      if (trap?.direction !== direction || !chunk.includes(trap.text)) return void to.write(chunk)
      trap.sprung()
      trap = undefined
      from.destroy()
    })
  }

  function cut() {
    state = 'cut'
    for (const socket of sockets) socket.destroy()
  }

  const server = createServer((client) => {
    track(client)
    if (state === 'cut') client.destroy()
    if (state !== 'open') return
    const broker = track(connect(brokerPort, '127.0.0.1'))
    forward(client, broker, 'toBroker')
    forward(broker, client, 'fromBroker')
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onCleanup(() => {
    cut()
    server.close()
  })

  return {
    url: `nats://127.0.0.1:${(server.address() as { port: number }).port}`,
    /** Closes every connection, and each new one. */
    cut,
    /** Its connections, and each new one, stay open but never carry another byte. */
    silence() {
      state = 'silent'
      for (const socket of sockets) socket.pause()
    },
    /** New connections work again. */
    restore() {
      state = 'open'
    },
    /** Drops the next bytes that hold `text`, and closes their connection. Resolves when it has. */
    cutAt: (direction: Direction, text: string) => new Promise<void>((sprung) => (trap = { direction, text, sprung })),
  }
}
