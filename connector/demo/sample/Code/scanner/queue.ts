// Scans that wait until the handheld scanner is back in range.

import { isValidBarcode } from "./barcode";

export class ScanQueue {
  private codes: string[] = [];

  add(code: string): void {
    if (!isValidBarcode(code)) throw new Error(`Not a barcode: ${code}`);
    this.codes.push(code);
  }

  drain(): string[] {
    return this.codes.splice(0);
  }
}
