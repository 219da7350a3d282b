// Runs requests from standard input through pg or mysql2. See Console in drivers.py for their form.
import { createInterface } from "node:readline";
import mysql from "mysql2/promise";
import pg from "pg";

async function connectPg(url) {
  const client = new pg.Client({ connectionString: url });
  await client.connect();
  return async (sql, values) => {
    let count = 0;
    const text = sql.replaceAll("?", () => `$${++count}`);
    return (await client.query({ text, values, rowMode: "array" })).rows;
  };
}

async function connectMysql(url, method) {
  const connection = await mysql.createConnection({ uri: url, rowsAsArray: true });
  return async (sql, values) => {
    const [rows] = await connection[values.length ? method : "query"](sql, values);
    return Array.isArray(rows) ? rows : [];
  };
}

const [url, method] = process.argv.slice(2);
const run = await (url.startsWith("postgres") ? connectPg : connectMysql)(url, method);
for await (const line of createInterface({ input: process.stdin })) {
  const [sql, ...numbers] = line.split("\t");
  for (const row of await run(sql, numbers.map(Number))) console.log(row.join("\t"));
  console.log();
}
process.exit();
