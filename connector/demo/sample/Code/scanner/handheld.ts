// What the handheld scanner does when its trigger is pulled.

import { isValidBarcode } from "./barcode";
import { ScanQueue } from "./queue";

export function onScan(queue: ScanQueue, code: string): "beep" | "buzz" {
  if (!isValidBarcode(code)) return "buzz";
  queue.add(code);
  return "beep";
}
