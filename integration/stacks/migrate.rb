# Runs the migrations in a folder, and stays connected until its input ends.
require "active_record"

url, folder = ARGV
ActiveRecord::Base.establish_connection(url.sub(/^mysql:/, "mysql2:"))
ActiveRecord::Migration.verbose = false
ActiveRecord::MigrationContext.new(folder, ActiveRecord::SchemaMigration).migrate
puts "migrated"
$stdout.flush
$stdin.read
