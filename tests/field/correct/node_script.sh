# Node writes, reads, compresses and hashes JSON.
# needs: node
# run => passes entries=5
cat > digest.js <<'JS'
const crypto = require("crypto"), fs = require("fs/promises"), zlib = require("zlib");
async function main() {
  const hash = crypto.createHash("sha256");
  for (let page = 0; page < 150; page++) {
    const rows = Array.from({length: 1000}, (_, id) => ({id, page, name: `row ${id}`}));
    await fs.writeFile("page.json.gz", zlib.gzipSync(JSON.stringify(rows)));
    hash.update(JSON.parse(zlib.gunzipSync(await fs.readFile("page.json.gz"))).at(-1).name);
  }
  console.log(hash.digest("hex"));
}
main();
JS
exec "$CULEAK" -o capture.db --error-exitcode=99 node digest.js
