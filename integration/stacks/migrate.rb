# Runs the migrations in a folder, and stays connected until its input ends.
require "active_record"

url, folder = ARGV
ActiveRecord::Base.establish_connection(url.sub(/^mysql:/, "mysql2:"))
ActiveRecord::Migration.verbose = false
versions = ActiveRecord::VERSION::MAJOR < 7 ? [ActiveRecord::SchemaMigration] : []
ActiveRecord::MigrationContext.new(folder, *versions).migrate
puts "migrated"
$stdout.flush
$stdin.read
