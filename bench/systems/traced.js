import { createServer } from 'node:http'
import { startSdk } from '../../dist/cli/telemetry/sdk.js'
import { start as startToolfleet } from './toolfleet.js'

/** `fleet.call` with the SDK set up as the commands do it, exporting metrics and `share` of the traces over OTLP. */
export async function start({ share, ...options }) {
  const collector = createServer((request, response) => request.resume().on('end', () => response.end()))
  await new Promise((resolve) => collector.listen(0, '127.0.0.1', resolve))
  Object.assign(process.env, {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
    OTEL_METRIC_EXPORT_INTERVAL: '5000',
    OTEL_METRIC_EXPORT_TIMEOUT: '5000',
    OTEL_TRACES_SAMPLER: 'parentbased_traceidratio',
    OTEL_TRACES_SAMPLER_ARG: String(share),
  })
  const stopSdk = startSdk('coordinator')
  const system = await startToolfleet(options)
  return { ...system, stop: () => system.stop().then(stopSdk) }
}
