import { isMainThread } from 'node:worker_threads'
import { TOOLS } from '../tools.js'

export default ({ tool, args }) => TOOLS[tool].run(args)

if (isMainThread) {
  const [{ connect }, { Piscina }] = await Promise.all([import('nats'), import('piscina')])
  const [servers, subject] = process.argv.slice(2)
  const pool = new Piscina({
    filename: import.meta.url,
    minThreads: 2,
    maxThreads: 2,
    concurrentTasksPerWorker: 1000,
    atomics: 'disabled',
  })
  const connection = await connect({ servers })
  connection.subscribe(subject, {
    callback: (_error, message) =>
      pool.run(message.json()).then(
        (value) => message.respond(JSON.stringify({ isError: false, value })),
        (error) => message.respond(JSON.stringify({ isError: true, message: error.message })),
      ),
  })
  await connection.flush()
  console.log('ready')
}
