import { PrometheusExporter, PrometheusSerializer } from '@opentelemetry/exporter-prometheus'
import { MeterProvider } from '@opentelemetry/sdk-metrics'
import { setScrapeProvider } from './meters.ts'

export const SCRAPE_CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8'

let reader: PrometheusExporter | undefined

/** Starts to record this process's metrics for `/metrics`, and gives the function that renders them. */
export function startScraping(): () => Promise<string> {
  if (!reader) {
    reader = new PrometheusExporter({ preventServerStart: true })
    setScrapeProvider(new MeterProvider({ readers: [reader] }))
  }
  // No `target_info` and no scope labels: Prometheus knows the target, and there is one scope.
  const serializer = new PrometheusSerializer('', false, undefined, true, true)
  return async () => serializer.serialize((await reader!.collect()).resourceMetrics)
}
